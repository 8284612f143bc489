SELECT network AS name, NULL AS detail, network, min(source) AS source, sum(clicks) AS clicks, sum(installs) AS installs,
    total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals,
    ratio(total(if(installs IS NULL, NULL, paid(original_spend, original_left_out)), rate), sum(installs)) AS cpi
FROM priced('ads.spend')
GROUP BY network
