# telemetry.yaml, which ends as Flink's job does: in the totals of all windows.
bennu: 1
name: telemetry
params: {rows: 200000000, step: 100us, sensor: "i % 1000", out: windows.csv}
reliability: {checkpoint_every: 1s}
operators:
  ticks:
    type: generate
    prefer: first
    with: {count: "${rows}", step: "${step}"}
  readings:
    type: map
    from: ticks
    prefer: first
    with:
      set:
        sensor: "${sensor}"
        value: "(i * 2654435761 % 4294967296) / 4294967296 * 100"
      keep: [sensor, value]
  plausible:
    type: filter
    from: readings
    prefer: first
    with: {where: "value > 10"}
  fahrenheit:
    type: map
    from: plausible
    prefer: first
    with: {set: {f: "value * 1.8 + 32"}, keep: [sensor, f]}
  windows:
    type: window
    from: fahrenheit
    prefer: second
    with:
      size: 10s
      by: [sensor]
      compute: {n: "count(*)", mean: "avg(f)", peak: "max(f)"}
  totals:
    type: window
    from: windows
    prefer: second
    with:
      size: 36500d
      compute: {windows: "count(*)", rows: "sum(n)", means: "sum(mean)", peaks: "sum(peak)"}
  report:
    type: file.write
    from: totals
    pin: second
    with: {path: "${out}"}
