-- The queries of the Nexmark benchmark (github.com/nexmark/nexmark), as Flink runs them here. Each follows a comment
-- with its name and, if its rows are updated, the columns of their key. bench/internal/nexmark has their twins.
CREATE TABLE events (
  event_type INT,
  person ROW<id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING, `dateTime` TIMESTAMP(3), extra STRING>,
  auction ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, `dateTime` TIMESTAMP(3),
    expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING>,
  bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` TIMESTAMP(3), extra STRING>,
  t AS CASE event_type WHEN 0 THEN person.`dateTime` WHEN 1 THEN auction.`dateTime` ELSE bid.`dateTime` END,
  WATERMARK FOR t AS t - INTERVAL '4' SECOND
) WITH (
  'connector' = 'kafka', 'format' = 'json', 'topic' = '$TOPIC', 'scan.startup.mode' = 'earliest-offset',
  'properties.bootstrap.servers' = '$BROKER', 'properties.group.id' = '$GROUP', 'properties.isolation.level' = 'read_committed',
  'properties.max.poll.records' = '5000', 'properties.receive.buffer.bytes' = '-1'
);

CREATE VIEW persons AS SELECT person.id, person.name, person.emailAddress, person.creditCard, person.city, person.state, t, person.extra
FROM events WHERE event_type = 0;

CREATE VIEW auctions AS SELECT auction.id, auction.itemName, auction.description, auction.initialBid, auction.reserve, t,
  auction.expires, auction.seller, auction.category, auction.extra
FROM events WHERE event_type = 1;

CREATE VIEW bids AS SELECT bid.auction, bid.bidder, bid.price, bid.channel, bid.url, t, bid.extra FROM events WHERE event_type = 2;

-- q0
SELECT auction, bidder, price, t, extra FROM bids;

-- q1
SELECT auction, bidder, price * 0.908 AS euros, t, extra FROM bids;

-- q2
SELECT auction, price FROM bids WHERE auction % 123 = 0;

-- q3
SELECT p.name, p.city, p.state, a.id FROM persons p JOIN auctions a ON p.id = a.seller
WHERE p.state IN ('CA', 'ID', 'OR') AND a.category = 10;

-- q4 category
WITH sales AS (
  SELECT a.category, MAX(b.price) AS price FROM auctions a JOIN bids b ON b.auction = a.id AND b.t BETWEEN a.t AND a.expires
  GROUP BY a.id, a.category
) SELECT category, AVG(price) AS mean FROM sales GROUP BY category;

-- q5
WITH counts AS (
  SELECT window_start, window_end, auction, COUNT(*) AS n FROM TABLE(HOP(TABLE bids, DESCRIPTOR(t), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, auction
), highest AS (SELECT window_start, window_end, MAX(n) AS n FROM counts GROUP BY window_start, window_end)
SELECT c.auction, c.n FROM counts c JOIN highest h ON c.window_start = h.window_start AND c.window_end = h.window_end AND c.n >= h.n;

-- q7
WITH highest AS (
  SELECT window_end, MAX(price) AS price FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY window_start, window_end
) SELECT b.auction, b.bidder, b.price, b.t, b.extra FROM bids b JOIN highest h
ON b.price = h.price AND b.t BETWEEN h.window_end - INTERVAL '10' SECOND AND h.window_end;

-- q8
WITH newcomers AS (
  SELECT window_start, window_end, id, name FROM TABLE(TUMBLE(TABLE persons, DESCRIPTOR(t), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, id, name
), sellers AS (
  SELECT window_start, window_end, seller FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(t), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, seller
) SELECT n.id, n.name, n.window_start FROM newcomers n JOIN sellers s
ON n.id = s.seller AND n.window_start = s.window_start AND n.window_end = s.window_end;

-- q9 id
SELECT id, itemName, description, initialBid, reserve, t, expires, seller, category, extra, auction, bidder, price, bidTime, bidExtra FROM (
  SELECT a.*, b.auction, b.bidder, b.price, b.t AS bidTime, b.extra AS bidExtra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.t) AS place
  FROM auctions a JOIN bids b ON b.auction = a.id AND b.t BETWEEN a.t AND a.expires
) WHERE place <= 1;

-- q10
SELECT auction, bidder, price, t, extra, DATE_FORMAT(t, 'yyyy-MM-dd') AS dt, DATE_FORMAT(t, 'HH:mm') AS hm FROM bids;

-- q11
SELECT bidder, COUNT(*) AS n, SESSION_START(t, INTERVAL '10' SECOND) AS began, SESSION_END(t, INTERVAL '10' SECOND) AS ended
FROM bids GROUP BY bidder, SESSION(t, INTERVAL '10' SECOND);

CREATE VIEW arrivals AS SELECT bidder, PROCTIME() AS arrived FROM bids;

-- q12
SELECT bidder, COUNT(*) AS n, window_start, window_end FROM TABLE(TUMBLE(TABLE arrivals, DESCRIPTOR(arrived), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;

-- q13
SELECT auction, bidder, price, t, side_value(auction % 10000) AS side FROM bids;

-- q14
SELECT auction, bidder, price * 0.908 AS euros,
  CASE WHEN HOUR(t) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(t) IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END AS shift, t, extra, count_c(extra) AS cs
FROM bids WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000;

-- q15 dt
SELECT DATE_FORMAT(t, 'yyyy-MM-dd') AS dt,
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bids GROUP BY DATE_FORMAT(t, 'yyyy-MM-dd');

-- q16 channel dt
SELECT channel, DATE_FORMAT(t, 'yyyy-MM-dd') AS dt, MAX(DATE_FORMAT(t, 'HH:mm')),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bids GROUP BY channel, DATE_FORMAT(t, 'yyyy-MM-dd');

-- q17 auction dt
SELECT auction, DATE_FORMAT(t, 'yyyy-MM-dd') AS dt,
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM bids GROUP BY auction, DATE_FORMAT(t, 'yyyy-MM-dd');

-- q18 auction bidder
SELECT auction, bidder, price, channel, url, t, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY t DESC) AS place FROM bids) WHERE place <= 1;

-- q19 auction place
SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, t) AS place FROM bids) WHERE place <= 10;

-- q20
SELECT auction, bidder, price, channel, url, b.t, b.extra,
  itemName, description, initialBid, reserve, a.t AS auctionTime, expires, seller, category, a.extra AS auctionExtra
FROM bids b JOIN auctions a ON b.auction = a.id WHERE category = 10;

-- q21
SELECT * FROM (
  SELECT auction, bidder, price, channel, CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
    ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channelId
  FROM bids
) WHERE channelId IS NOT NULL;

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bids;

-- q23
SELECT bidder, price, channel, url, b.extra, p.id, name, emailAddress, creditCard, city, state, p.extra AS personExtra,
  itemName, description, initialBid, reserve, a.t, expires, seller, category, a.extra AS auctionExtra
FROM bids b JOIN persons p ON b.bidder = p.id JOIN auctions a ON b.bidder = a.seller;

-- cep0
SELECT * FROM bids MATCH_RECOGNIZE (
  PARTITION BY auction, bidder ORDER BY t MEASURES peak.t AS began, LAST(fall.t) AS lowest, rise.t AS ended
  AFTER MATCH SKIP TO LAST rise PATTERN (peak fall+ rise)
  DEFINE fall AS fall.price < COALESCE(LAST(fall.price, 1), peak.price), rise AS rise.price > LAST(fall.price, 1)
);

-- cep1
SELECT * FROM bids MATCH_RECOGNIZE (
  PARTITION BY auction, bidder ORDER BY t MEASURES FIRST(cheap.t) AS began, LAST(cheap.t) AS ended, AVG(cheap.price) AS mean
  AFTER MATCH SKIP PAST LAST ROW PATTERN (cheap+ other) DEFINE cheap AS AVG(cheap.price) < 10000
);

-- cep2
SELECT * FROM bids MATCH_RECOGNIZE (
  PARTITION BY auction, bidder ORDER BY t MEASURES FIRST(cheap.t) AS began, LAST(cheap.t) AS ended, AVG(cheap.price) AS mean
  AFTER MATCH SKIP TO NEXT ROW PATTERN (cheap+ other) DEFINE cheap AS AVG(cheap.price) < 10000
);

-- cep3
SELECT * FROM bids MATCH_RECOGNIZE (
  PARTITION BY auction, bidder ORDER BY t MEASURES dip.t AS dipped, opening.price - dip.price AS gap
  AFTER MATCH SKIP PAST LAST ROW PATTERN (opening steady* dip) WITHIN INTERVAL '5' SECOND
  DEFINE steady AS steady.price > opening.price - 50, dip AS dip.price < opening.price - 50
);
