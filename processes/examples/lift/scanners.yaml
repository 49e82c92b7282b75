# Counts crowds and flows with Bluetooth scanners that let no address out, and makes up for a scanner that fails.
#   bennu simulate processes/examples/lift/scanners.scenario.yaml
bennu: 1
name: scanners
params:
  data: null          # a table of all scanners' sightings; without one, two days of made-up visitors
  time: column1       # its columns; these are the names of the first three in a file without a header
  id: column2
  address: column3
  nodes: 1            # how many scanners there are
  speed: null         # a factor on real time, or max
  replay_in: 24s      # plays the whole recording in this time, unless speed is set
  period: 1h
  key: out/scanners.key   # the scanners' secret, made at random if it is absent. Keep it from the servers
  when_gone: share    # a missing scanner adds its usual share of the crowd; or last, or drop
  show: out           # the whole crowd; or places, or flows
  timeout: 2s         # how long a server may be silent before it counts as failed
  device_timeout: 1h  # the same for a scanner, and the time between its checkpoints
  checkpoint: 2s
  silence: 1s         # a scanner that has said nothing for so long is polled,
  patience: 3s        # and is gone if it does not answer in this time. Both are by the clock: raise them for speed: 1
reliability: {failure_timeout: "${timeout}", checkpoint_every: "${checkpoint}"}
operators:
  sightings:
    type: mobility.scanner
    each: scanner
    reliability: &device {failure_timeout: "${device_timeout}", checkpoint_every: "${device_timeout}"}
    store: false
    with:
      path: "${data}"
      time: "${time}"
      id: "${id}"
      address: "${address}"
      device: "${index}"
      devices: "${nodes}"
      speed: "${speed}"
      replay_in: "${replay_in}"
  local_sketch:
    type: sketch.distinct
    from: sightings
    each: scanner
    reliability: *device
    store: false
    release: true
    with: {period: "${period}", of: address, key_file: "${key}", make_key: true}
  scanners:
    type: sketch.sensor
    from: {in: local_sketch, coordinator: crowds.sensors}
    each: scanner
    reliability: *device
    with: {id: "${node}"}

  crowds:
    type: sketch.crowds_coordinator
    from: scanners.coordinator
    needs: [server]
    prefer: server
    with:
      period: "${period}"
      flows: within
      when_gone: "${when_gone}"
      longest_silence: "${silence}"
      patience: "${patience}"
  report:
    type: print
    from: "crowds.${show}"
    pin: office
    with: {format: csv}

  # A scanner that is gone or back, with the size of the last crowd that it reported.
  last_known: {type: sketch.query, from: crowds.missing, pin: office}
  rounded:
    type: map
    from: last_known
    pin: office
    with: {set: {estimate: round(estimate)}, keep: [timestamp, sensorId, sensorStatus, estimate]}
  absences: {type: print, from: rounded, pin: office, with: {format: jsonl}}
