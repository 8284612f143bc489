-- What matches no app is one line, so that the lines add up to the page's profit.
SELECT if(list_contains($apps::VARCHAR[], app), app, 'Not matched to an app') AS name, NULL AS detail,
    whole_sum(revenue, 0) AS revenue, whole_sum(spend, 0) AS spend,
    whole_sum(profit, 0) AS amount, MAP {}::MAP(text, int) AS originals
FROM profit
WHERE EXISTS (FROM profit WHERE list_contains($apps::VARCHAR[], app))
GROUP BY name
