# Reports the motes whose last readings are unlike those of all their neighbours. The neighbours compare them between
# themselves, and the coordinator hears only when a pair's verdict changes.
bennu: 1
name: outliers
params:
  data: null       # A folder with a file for each mote. Without it, every 11th mote is breathed on for a while.
  rows: 1440       # Made-up readings for each mote.
  speed: max
  threshold: 10    # The largest difference between similar motes, in °C and in % of humidity.
  range: 7         # Of a mote's radio, in metres.
  out: out/outliers.csv
reliability: {failure_timeout: 2m, checkpoint_every: 10m}
operators:
  readings:
    type: lift.readings
    each: mote
    reliability: &mote {failure_timeout: 1h, checkpoint_every: 1h}
    with:
      path: "${data}/${node.stem}.txt"
      skip: 1
      names: [reading, mote, humidity, temp, label]
      step: 5s
      made_up:
        label: "case when seed % 11 = 5 and i - 20 * (seed % 50) between 100 and 180 then 1 else 0 end"
        temp: "24 + 3 * sin(i / 500) + 0.3 * walk + 0.05 * noise + 4 * label"
        humidity: "45 - 5 * sin(i / 500) + walk + 0.1 * noise + 25 * label"
      rows: "${rows}"
      every: 5s
      seed: "${index}"
      speed: "${speed}"
  motes:
    type: lift.similarity
    each: mote
    from: {in: readings, coordinator: base.sensors, peers: motes.peers}
    reliability: *mote
    with:
      of: [temp, humidity]
      window: 4
      metric: max
      threshold: "${threshold}"
      settle: 10ms
      id: "${node}"
      x: "${node.x}"
      y: "${node.y}"
  base:
    type: lift.outliers
    from: motes.coordinator
    prefer: gateway
    needs: [server]
    with: {range: "${range}", longest_silence: 2h, patience: 5m}
  report:
    type: file.write
    from: base
    pin: desk
    with: {path: "${out}"}
  screen:
    type: print
    from: [base, base.missing]
    pin: desk
