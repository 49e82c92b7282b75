# Reports when a market comes apart: when the variance between its assets' moves over four weeks crosses a threshold.
# Each asset has a machine, and the machines form a hierarchy.
bennu: 1
name: finance
params:
  data: null       # A folder with a table that has a column for each asset. Without it, prices are made up.
  file: fed_fx_daily.csv
  time: Data       # The table's column of dates.
  rows: 2000       # Made-up days.
  speed: max
  catch_up: 86400  # A day each second, for prices that are there already.
  max_delay: 5s    # How long an asset that is asked waits for its next price.
  threshold: 25    # Of moves in per cent, so a standard deviation of 5 %.
  fanout: 6
  out: out/dispersion.csv
reliability: {failure_timeout: 2m, checkpoint_every: 10m}
operators:
  table:
    type: lift.readings
    each: asset
    with:
      path: "${data}/${file}"
      time: "${time}"
      made_up: {price: "100 * exp(walk * (0.03 + 0.09 * power(sin(i / 300), 40)))"}
      rows: "${rows}"
      every: 1d
      seed: "${index}"
      speed: "${speed}"
  prices:
    type: map
    each: asset
    from: table
    with: {set: {price: 'try_cast("${node.column}" as double)'}, keep: [price]}
  windows:
    type: window
    each: asset
    from: prices
    with: {size: 28d, slide: 1d, compute: {quotes: "count(price)", move: "100 * ln(last(price) / first(price))"}}
  traded:
    type: filter
    each: asset
    from: windows
    with: {where: "quotes >= 15"}
  moves:
    type: map
    each: asset
    from: traded
    with: {set: {timestamp: "timestamp + interval '28d'"}, keep: [move]}
  assets:
    type: lift.monitor_sensor
    each: asset
    from: {in: moves, coordinator: market.sensors, peers: assets.peers}
    with:
      <<: &shared {of: move, function: variance, topology: hierarchy, fanout: "${fanout}", patience: 5m, settle: 20ms}
      id: "${node}"
      catch_up: "${catch_up}"
      max_delay: "${max_delay}"
  market:
    type: lift.monitor
    from: assets.coordinator
    prefer: gateway
    needs: [server]
    with: {<<: *shared, threshold: "${threshold}"}
  report:
    type: file.write
    from: market
    pin: desk
    with: {path: "${out}"}
  screen:
    type: print
    from: [market, market.missing]
    pin: desk
