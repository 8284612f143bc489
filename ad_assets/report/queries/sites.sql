-- A name in brackets, such as (Not applicable), says that there is none.
SELECT if(site LIKE '(%)', 'No site, as in apps', site) AS name, NULL AS detail, sum(impressions) AS impressions,
    total(original_revenue, rate) AS amount, originals(original_revenue, original_currency) AS originals,
    1000 * ratio(total(if(impressions IS NULL, NULL, original_revenue), rate), sum(impressions)) AS ecpm
FROM priced('ads.revenue')
GROUP BY name
