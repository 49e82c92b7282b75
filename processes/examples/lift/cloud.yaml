# Finds latent faults: each day, the machines of a service whose counters differ steadily from those of the others.
bennu: 1
name: cloud
params:
  data: null       # A folder as in the Numenta benchmark. Without it, the fourth machine ails from the second day on.
  folder: realAWSCloudwatch
  rows: 864        # Made-up readings for each machine.
  speed: max
  topology: star   # Or hierarchy.
  out: out/scores.csv
reliability: {failure_timeout: 15m, checkpoint_every: 1h}  # A verdict is due once a day.
operators:
  counters:
    type: lift.readings
    each: machine
    reliability: &machine {failure_timeout: 1h, checkpoint_every: 1h}
    with:
      path: "${data}/${folder}/${node.stem}.csv"
      step: 5m  # The recordings are of different weeks, and are laid side by side.
      made_up:
        requests: "900 + 60 * sin(2 * pi() * i / 288) + 60 * noise"
        cpu: "requests / 25 + 4 * noise"
        cpu_system: "8 + noise"
        memory: "6000 + 200 * noise + case when seed = 3 and i >= 288 then 700 else 0 end"
        page_faults: "400 + 50 * noise + case when seed = 3 and i >= 288 then 175 else 0 end"
        collections: "20 + 3 * noise + case when seed = 3 and i >= 288 then 10 else 0 end"
        latency: "35 + 5 * noise + case when seed = 3 and i >= 288 then 15 else 0 end"
        threads: "120 + 10 * noise"
        handles: "3000 + 150 * noise"
        queue: "12 + 2 * noise"
        disk_reads: "150 + 25 * noise"
        disk_writes: "80 + 15 * noise"
        bytes_in: "requests * 700 + 90000 * noise"
        bytes_out: "requests * 9000 + 1000000 * noise"
        connections: "250 + 20 * noise"
        cache_hits: "0.9 + 0.02 * noise"
      rows: "${rows}"
      every: 5m
      seed: "${index}"
      speed: "${speed}"
  machines:
    type: lift.counters
    each: machine
    from: {in: counters, coordinator: test.sensors, peers: machines.peers}
    reliability: *machine
    with:
      <<: &shared {topology: "${topology}", longest_silence: 2h, patience: 30m}
      id: "${node}"
      sketch: 6
      hold: 2m
  test:
    type: lift.latent_faults
    from: machines.coordinator
    prefer: gateway
    needs: [server]
    with: {<<: *shared, every: 5m, window: 1d}
  report:
    type: file.write
    from: test
    pin: desk
    with: {path: "${out}"}
  suspects:
    type: filter
    from: test
    pin: desk
    with: {where: suspect}
  screen:
    type: print
    from: [suspects, test.missing]
    pin: desk
