-- What matches no app is one line without a name, so that the lines add up to the page's profit.
SELECT if(list_contains($apps::VARCHAR[], app), app, NULL) AS name,
    CASE WHEN name IS NULL THEN NULL WHEN sum(abs(spend)) = 0 THEN 'No spend is matched to it'
        WHEN sum(abs(revenue)) = 0 THEN 'No revenue is matched to it' END AS detail,
    if(sum(abs(revenue)) = 0, NULL, sum(revenue)) AS revenue, if(sum(abs(spend)) = 0, NULL, sum(spend)) AS spend,
    sum(profit) AS amount, MAP {}::MAP(text, int) AS originals, $days AS days
FROM profit
WHERE EXISTS (FROM profit WHERE list_contains($apps::VARCHAR[], app))
GROUP BY name
