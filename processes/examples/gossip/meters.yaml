# Every home learns the average, total and maximum of all homes' meters, with no central party. A home's readings stay
# on its device: the others see only which of five possible states it is in.
bennu: 1
name: meters
params:
  data: null       # A table with a row for each household: its id, then its readings. Without it, they are made up.
  combine: 2       # Of the table's readings, for each interval: 2 for quarter hours, 1 for half hours.
  intervals: 48
  interval: 3s     # Fast enough to watch. The scenario has the paper's times.
  warm_up: 2s      # For peer sampling, before the first reading.
  epochs: 14
  sessions: 40
  strategy: exploitation
  k: 5
  choose_k: false
  send_factor: 1
  nodes: 120       # What the Bloom filters are made for.
  reports: "${epochs}"  # In each interval.
  out: out/estimates.csv
reliability: {failure_timeout: 4h, checkpoint_every: 2h}
operators:
  meter:
    type: gossip.household
    each: home
    with:
      path: "${data}"
      household: "${index}"
      combine: "${combine}"
      intervals: "${intervals}"
      interval: "${interval}"
      start_after: "${warm_up}"
  states:
    type: gossip.summarise
    each: home
    from: {in: meter, history: meter.history}
    with: {of: kwh, k: "${k}", choose_k: "${choose_k}", send_factor: "${send_factor}"}
  dias:
    type: gossip.aggregate
    each: home
    from: states
    with:
      of: kwh
      interval: "${interval}"
      epochs: "${epochs}"
      reports: "${reports}"
      sessions: "${sessions}"
      strategy: "${strategy}"
      members: "${nodes}"
  estimates:
    type: map
    from: dias.sample
    pin: home1
    with: {keep: [interval, average, sum, maximum, minimum, deviation, count, missing, sessions]}
  report:
    type: file.write
    from: estimates
    pin: home1
    with: {path: "${out}"}
