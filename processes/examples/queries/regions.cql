-- The case study of AnduIN: where in a field of 100 sensors does the temperature burst?
--   bennu query -f regions.cql 'EXPLAIN SELECT * FROM hot_regions'
ADD SENSORS (temp double) FROM FILE 'grid.csv';

-- Each sensor joins the nearest of the four leaders. The readings are made up: after a calm start, a share of them
-- bursts, which each node's attribute `bursts` gives.
CREATE STREAM net_stream (id int, temp double)
NETWORK [23, 28, 73, 78] SAMPLING 30 SECONDS WITH (radio => 15, centre => 'server')
FROM OPERATOR 'lift.readings' (every => 30s, rows => 1000, seed => '${index}', made_up => (
  draw => 'abs(noise) * 1000 % 1',
  temp => '20 + noise / 10 + case when i > 40 and draw < ${node.bursts} then 15 else 0 end'));

-- However many bursts there are, they are not to become the new normal.
CREATE STREAM s_burst AS
SELECT timestamp, temp FROM net_stream [burst-detection(w => 1000, threshold => 'Holt', learn_bursts => false)];

CREATE STREAM hot_regions AS
SELECT timestamp, temp, sensors, centre_x, centre_y FROM s_burst [anomaly-region(t => 0.5)];
