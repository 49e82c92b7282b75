# telemetry.yaml, with each window summed up before the network.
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
  partial:
    type: window
    from: fahrenheit
    prefer: first
    with:
      size: 10s
      by: [sensor]
      compute: {rows: "count(*)", total: "sum(f)", top: "max(f)"}
  windows:
    type: window
    from: partial
    prefer: second
    with:
      size: 10s
      by: [sensor]
      compute: {n: "sum(rows)", mean: "sum(total) / sum(rows)", peak: "max(top)"}
  report:
    type: file.write
    from: windows
    pin: second
    with: {path: "${out}"}
