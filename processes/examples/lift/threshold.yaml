# Reports whenever the average of the motes' latest temperatures crosses a threshold.
bennu: 1
name: threshold
params:
  data: null       # A folder with a file for each mote, as from the Intel lab. Without it, a day is made up.
  rows: 720        # Made-up readings for each mote.
  speed: max       # Of the replay; 1 is real time.
  catch_up: 30     # Times real time, at which the motes go through readings that they have had for a while.
  threshold: 22
  topology: star   # Or tree, which is built by flooding, or hierarchy.
  range: 15        # Of a mote's radio, in metres.
  fanout: 8
  when_gone: last
  out: out/crossings.csv
reliability: {failure_timeout: 2m, checkpoint_every: 10m}
operators:
  readings:
    type: lift.readings
    each: mote
    reliability: &mote {failure_timeout: 1h, checkpoint_every: 1h}
    with:
      path: "${data}/${node.stem}.txt"
      names: [date, time, epoch, mote, temp, humidity, light, voltage]
      time: [date, time]
      made_up: {temp: "19 + seed % 5 - 3 * cos(2 * pi() * i / ${rows}) + 0.2 * walk + 0.02 * noise"}
      rows: "${rows}"
      every: 2m
      seed: "${index}"
      speed: "${speed}"
  motes:
    type: lift.monitor_sensor
    each: mote
    from: {in: readings, coordinator: base.sensors, peers: motes.peers}
    reliability: *mote
    with:
      <<: &shared
        of: temp
        function: average
        topology: "${topology}"
        fanout: "${fanout}"
        when_gone: "${when_gone}"
        longest_silence: 2h
        patience: 5m
        settle: 10ms
      id: "${node}"
      x: "${node.x_location}"
      y: "${node.y_location}"
      catch_up: "${catch_up}"
      max_delay: 1d  # For a paced replay, in which each file starts at its own first reading.
  base:
    type: lift.monitor
    from: motes.coordinator
    prefer: gateway
    needs: [server]
    with: {<<: *shared, threshold: "${threshold}", range: "${range}"}
  crossings:
    type: map
    from: base
    pin: desk
    with: {keep: [above]}
  report:
    type: file.write
    from: crossings
    pin: desk
    with: {path: "${out}"}
  screen:
    type: print
    from: [base, base.missing]
    pin: desk
