-- What matches no app is one line without a name, so that the lines add up to the page's profit.
SELECT if(list_contains($apps::VARCHAR[], app), app, NULL) AS name,
    if(name IS NOT NULL AND sum(abs(spend)) = 0, 'No spend is matched to it', NULL) AS detail,
    sum(revenue) AS revenue, if(sum(abs(spend)) = 0, NULL, sum(spend)) AS spend,
    sum(profit) AS amount, MAP {}::MAP(text, int) AS originals, $days AS days
FROM profit
WHERE EXISTS (FROM profit WHERE list_contains($apps::VARCHAR[], app))
GROUP BY name
