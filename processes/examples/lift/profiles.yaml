# Estimates the density of vehicles at a few places. A vehicle speaks only when it departs from what the controller
# expects of it, and only of positions that have been blurred.
#   bennu simulate processes/examples/lift/profiles.scenario.yaml
bennu: 1
name: profiles
params:
  data: null          # a table of all vehicles' positions; without one, made-up commuters
  id: vehicle_id      # its columns
  time: timestamp
  nodes: 1            # how many vehicles there are
  duration: 3d        # of made-up data
  speed: null         # a factor on real time, or max
  replay_in: 24s      # plays the whole recording in this time, unless speed is set
  step: 5m            # the time between two estimates
  error: 0.2          # in vehicles: by how much the silence of all vehicles together may move a density
  epsilon: 1          # the privacy loss of each position, among those within 50 m
  seed: null          # for tests: makes the noise repeatable, and so no protection
  average: 1h         # the report's rows are means over this time
  timeout: 2s         # how long a server may be silent before it counts as failed
  device_timeout: 10s # the same for a vehicle, and the time between its checkpoints
  checkpoint: 5s
reliability: {failure_timeout: "${timeout}", checkpoint_every: "${checkpoint}"}
operators:
  gps:
    type: mobility.gps
    each: vehicle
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
      duration: "${duration}"
      every: 2m
      places: &places   # in Austin, Texas: latitude, longitude, and the metres within which a vehicle counts
        downtown: "30.2672, -97.7431, 3000"
        north: "30.3486, -97.7126, 3000"
        south: "30.2226, -97.7665, 3000"
        airport: "30.2026, -97.6664, 3000"
  privacy:
    type: privacy.protect
    from: gps
    each: vehicle
    reliability: *device
    store: false
    with:
      data: trajectories
      attack: location
      of: [latitude, longitude]
      epsilon: "${epsilon}"
      radius: 50
      seed: "${seed}/${node}"
  profile:
    type: mobility.profile
    from: privacy
    each: vehicle
    reliability: *device
    store: false
    release: true
    with: {places: *places, step: "${step}", sensor: "${node}", error: "${error}", vehicles: "${nodes}", send_every: 2h}

  controller:
    type: mobility.density
    from: profile
    needs: [server]
    prefer: server
    with: {places: *places, step: "${step}"}
  means:
    type: window
    from: controller
    needs: [server]
    prefer: server
    with: {size: "${average}", by: place, compute: {density: "round(avg(density), 2)"}}
  report:
    type: print
    from: means
    pin: office
    with: {format: csv}

  # The daily rounds that at least five vehicles have in common.
  anonymous:
    type: privacy.anonymise
    from: controller.rounds
    needs: [server]
    prefer: server
    with: {data: sequences, attack: profile, of: places, by: sensorId, k: 5, period: 1d}
  common_rounds:
    type: window
    from: anonymous
    pin: office
    with: {size: 1d, by: places, compute: {vehicles: "count(*)"}}
  rounds:
    type: print
    from: common_rounds
    pin: office
    with: {format: jsonl}
