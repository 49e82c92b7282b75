# Puts out the same as process.yaml, with one operator more and another pinned.
bennu: 1
name: released
params: {folder: .}
reliability: {checkpoint_every: 400ms}
operators:
  numbers: {type: generate, pin: gateway, with: {count: 2400, rate: 400, step: 100ms}}
  readings:
    type: map
    from: numbers
    pin: gateway
    with: {set: {sensor: "i % 3", v: "case when i % 17 = 5 then null else (i * 37) % 101 end"}}
  ordered: {type: sort, from: readings, prefer: a, with: {max_delay: 1s}}
  filled: {type: impute, from: ordered, prefer: a, with: {columns: [v], by: [sensor]}}
  regular: {type: resample, from: filled, prefer: b, with: {every: 500ms, by: [sensor]}}
  means: {type: window, from: regular, prefer: a, with: {size: 10s, by: [sensor], compute: {mean: "avg(v)"}}}
  alarms: {type: threshold, from: readings, prefer: b, with: {value: v, above: 80, max_keys: 10, by: [sensor]}}
  once: {type: deduplicate, from: alarms, prefer: b, with: {by: [v], within: 15s}}
  all: {type: filter, from: once, with: {where: "v >= 0"}}
  few: {type: throttle, from: all, prefer: a, with: {every: 2s}}
  joined: {type: join, from: {left: few, right: means}, prefer: b, with: {by: [sensor], as_of: true}}
  totals: {type: accumulate, from: joined, pin: b, with: {compute: {n: "count(*)", total: "sum(mean)"}}}
  out: {type: file.write, from: totals, pin: gateway, with: {path: "${folder}/out.csv"}}

  ecg: {type: health.ecg, pin: gateway, with: {duration: 60s, speed: 10}}
  denoised: {type: health.denoise, from: ecg, prefer: a}
  qrs: {type: health.qrs, from: denoised, prefer: b}
  beats: {type: file.write, from: qrs, pin: gateway, with: {path: "${folder}/beats.csv"}}
