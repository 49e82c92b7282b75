# Counts how many phones follow a pattern of visits once, twice or more often, and lets no position leave a phone.
#   bennu simulate processes/examples/lift/visits.scenario.yaml
bennu: 1
name: visits
params:
  data: null          # a table of all phones' positions; without one, two days of made-up commuters
  id: vehicle_id      # its columns
  time: timestamp
  nodes: 1            # how many phones there are
  speed: null         # a factor on real time, or max
  replay_in: 24s      # plays the whole recording in this time, unless speed is set
  period: 6h          # each phone reports once in this time
  window: 1d          # the counts look back so far
  epsilon: 3          # the privacy loss for each pattern, k and period
  seed: null          # for tests: makes the noise repeatable, and so no protection
  timeout: 2s         # how long a server may be silent before it counts as failed
  device_timeout: 1h  # the same for a phone, and the time between its checkpoints
  checkpoint: 2s
  silence: 3s         # a phone that has said nothing for so long is polled,
  patience: 4s        # and is gone if it does not answer in this time. Both are by the clock: raise them for speed: 1
reliability: {failure_timeout: "${timeout}", checkpoint_every: "${checkpoint}"}
operators:
  gps:
    type: mobility.gps
    each: phone
    reliability: &device {failure_timeout: "${device_timeout}", checkpoint_every: "${device_timeout}"}
    store: false
    with:
      path: "${data}"
      id: "${id}"
      time: "${time}"
      device: "${index}"
      devices: "${nodes}"
      speed: "${speed}"
      replay_in: "${replay_in}"
      every: 2m
      places: &places   # in Austin, Texas: latitude, longitude, radius in metres
        downtown: "30.2672, -97.7431, 1000"
        campus: "30.2849, -97.7366, 900"
        north: "30.3486, -97.7126, 1000"
        south: "30.2226, -97.7665, 1000"
        airport: "30.2026, -97.6664, 1500"

  # The six filters on each phone.
  visits:
    type: mobility.visits
    from: gps
    each: phone
    reliability: *device
    store: false
    with: {places: *places, min_stay: 3m}
  patterns:
    type: mobility.patterns
    from: visits
    each: phone
    reliability: *device
    store: false
    with:
      patterns:
        student: campus
        inbound: (north | south) .* downtown
        round_trip: downtown .+ downtown
        flight: downtown .* airport
  in_time:
    type: filter
    from: patterns
    each: phone
    reliability: *device
    store: false
    with: {where: "seconds <= case pattern when 'round_trip' then interval '4h' else interval '2h' end"}
  k_distribution:
    type: mobility.k_distribution
    from: in_time
    each: phone
    reliability: *device
    store: false
    with: {period: "${period}", values: [student, inbound, round_trip, flight], max_k: 3}
  privacy:
    type: privacy.protect
    from: k_distribution
    each: phone
    reliability: *device
    store: false
    release: true
    with: {data: vector, attack: location, of: occurred, epsilon: "${epsilon}", seed: "${seed}/${node}"}
  local_sketch:
    type: sketch.ecm
    from: privacy
    each: phone
    reliability: *device
    with: {period: "${period}", window: "${window}", of: [pattern, k], weight: occurred, risk: 0.05}
  phones:
    type: sketch.sensor
    from: {in: local_sketch, coordinator: global_sketch.sensors}
    each: phone
    reliability: *device
    with: {id: "${node}"}

  # The coordinator.
  global_sketch:
    type: sketch.coordinator
    from: phones.coordinator
    needs: [server]
    prefer: server
    with: {period: "${period}", cumulative: true, longest_silence: "${silence}", patience: "${patience}"}
  counts:
    type: sketch.query
    from: global_sketch
    pin: office
    with:
      keys: {pattern: "student, inbound, round_trip, flight", k: "1, 2, 3"}
  without_lies:
    type: map
    from: counts
    pin: office
    with:
      set:
        lying: "1 / (1 + exp(${epsilon}))"
        reports: sketches
        times: "greatest(0, round((estimate - reports * lying) / (1 - 2 * lying)))"
      keep: [timestamp, pattern, k, times, reports]
  report:
    type: print
    from: without_lies
    pin: office
    with: {format: csv}
