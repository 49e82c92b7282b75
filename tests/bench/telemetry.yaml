# A thousand sensors, each with a reading every 100 ms of event time.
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
  report:
    type: file.write
    from: windows
    pin: second
    with: {path: "${out}"}
