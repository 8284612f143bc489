SELECT network AS name, NULL AS detail, sum(clicks) AS clicks, sum(installs) AS installs,
    total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals,
    ratio(total(if(installs IS NULL, NULL, original_spend), rate), sum(installs)) AS cpi
FROM priced('ads.spend')
GROUP BY network
