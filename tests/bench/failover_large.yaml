# failover.yaml, whose sums also hold a million quiet keys, of at least 105 bytes each.
bennu: 1
name: failover
reliability: {backups: 1, checkpoint_every: 1s, failure_timeout: 2s}
operators:
  numbers: {type: generate, pin: source, with: {rate: 1000}}
  keyed: {type: map, from: numbers, pin: source, with: {set: {key: "i % 10", note: "''"}}}
  ballast: {type: generate, pin: source, with: {count: 1000000}}
  quiet:
    type: map
    from: ballast
    pin: source
    with:
      set:
        key: "i + 10"
        note: "'A text that gives this key some weight, and that differs from all others by its end: ' || i"
  sums:
    type: accumulate
    from: [keyed, quiet]
    needs: [worker]
    prefer: middle
    with: {by: [key], compute: {total: "sum(i)", latest: "last(note)"}}
  lively: {type: filter, from: sums, prefer: sink, with: {where: "key < 10"}}
  short: {type: map, from: lively, prefer: sink, with: {keep: [i, key, total]}}
  summed: {type: print, from: short, pin: sink, with: {format: csv}}
  untouched: {type: print, from: numbers, pin: sink, with: {format: csv}}
