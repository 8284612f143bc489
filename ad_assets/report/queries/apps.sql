SELECT app AS name, NULL AS detail, sum(revenue) AS revenue, sum(spend) AS spend,
    if(count(profit) = count(*), sum(profit), NULL) AS amount, MAP {}::MAP(text, int) AS originals
FROM profit
GROUP BY app
