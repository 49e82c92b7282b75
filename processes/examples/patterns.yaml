# A phone tells a service where its owner goes, but not that a visit to the clinic led to the pharmacy.
#
#   bennu run patterns.yaml
#   bennu run patterns.yaml --set speculate=repeated    # reorders early, with a predictor that learns as it runs
#   bennu patterns train patterns.yaml --set count=20000 --model visits.model
#   bennu run patterns.yaml --set model=visits.model
bennu: 1
name: patterns
params:
  count: 2000
  window: 20
  speculate: null
  model: null
operators:
  ticks:
    type: generate
    pin: phone
    store: false
    with: {count: "${count}", step: 1h}
  visits:  # Made up.
    type: map
    from: ticks
    pin: phone
    store: false
    with:
      set:
        mixed: "(i + 1) * 1103515245 % 2147483647"
        dice: "mixed * mixed % 2147483647 % 100"
        place: >-
          case when dice < 35 then 'home' when dice < 60 then 'work' when dice < 75 then 'shop'
          when dice < 84 then 'gym' when dice < 90 then 'bar' when dice < 94 then 'car'
          when dice < 98 then 'pharmacy' else 'clinic' end
      keep: [timestamp, place]
  shield:
    type: privacy.reorder
    from: visits
    pin: phone
    store: false
    release: true
    with:
      event: place
      window: "${window}"
      private: [clinic -> pharmacy, work -> bar -> car]
      public: [work -> gym -> home weight 2, shop -> pharmacy, car -> shop]
      never: [gym before work]
      speculate: "${speculate}"
      model: "${model}"
  service:  # It looks for the private patterns too, and never finds them.
    type: pattern.match
    from: shield
    needs: [server]
    with:
      event: place
      window: "${window}"
      patterns:
        fit: work -> gym -> home
        errand: shop -> pharmacy
        drive: car -> shop
        ill: clinic -> pharmacy
        tipsy: work -> bar -> car
  totals:
    type: window
    from: service
    needs: [server]
    with: {size: 365d, by: [pattern], compute: {windows: "count(*)"}}
  show:
    type: print
    from: totals
    pin: server
