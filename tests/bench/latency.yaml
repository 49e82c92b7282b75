bennu: 1
name: latency
params: {listen: "127.0.0.1:7000", out: sums.csv}
reliability: {backups: 1, checkpoint_every: 1s, failure_timeout: 2s}
operators:
  numbers: {type: udp.read, pin: source, with: {listen: "${listen}", format: value}}
  keyed: {type: map, from: numbers, pin: source, with: {set: {key: "value % 10"}}}
  sums:
    type: accumulate
    from: keyed
    prefer: middle
    with: {by: [key], compute: {total: "sum(value)"}}
  summed: {type: file.write, from: sums, pin: sink, with: {path: "${out}"}}
