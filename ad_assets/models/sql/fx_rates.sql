WITH RECURSIVE
both_ways AS (
    SELECT date, base, quote, rate, priority, origin, false AS inverted FROM quotations
    UNION ALL
    SELECT date, quote, base, 1 / rate, priority, origin, true FROM quotations
),
-- For each day and pair: the first origin that has it, at its latest within the week, as quoted if it can be.
steps AS (
    SELECT days.date, base, quote, rate, priority, origin, both_ways.date AS rate_date
    FROM (SELECT DISTINCT date FROM needed) AS days
    JOIN both_ways ON both_ways.date BETWEEN days.date - 7 AND days.date
    QUALIFY row_number() OVER (PARTITION BY days.date, base, quote ORDER BY priority, both_ways.date DESC, inverted) = 1
),
-- Cross rates. Three steps reach the pound from the dirham, by way of the dollar and the euro.
routes AS (
    SELECT date, currency AS base, currency AS quote, 1::DOUBLE AS rate, date AS rate_date,
        []::BIGINT[] AS priorities, []::VARCHAR[] AS origins, [currency] AS passed
    FROM needed
    UNION ALL
    SELECT routes.date, routes.base, steps.quote, routes.rate * steps.rate, least(routes.rate_date, steps.rate_date),
        list_append(priorities, priority), list_append(origins, origin), list_append(passed, steps.quote)
    FROM routes JOIN steps ON steps.date = routes.date AND steps.base = routes.quote
    WHERE routes.quote <> $currency AND NOT list_contains(passed, steps.quote)
        AND (len(priorities) < 2 OR (len(priorities) = 2 AND steps.quote = $currency))
),
best AS (
    FROM routes
    WHERE quote = $currency
    QUALIFY row_number() OVER (
        PARTITION BY date, base
        ORDER BY list_max(priorities), len(priorities), list_sum(priorities), rate_date DESC, passed
    ) = 1
)
SELECT needed.date, needed.currency AS base, $currency AS quote, rate, rate_date,
    nullif(array_to_string(list_sort(list_distinct(origins)), ', '), '') AS origin
FROM needed LEFT JOIN best ON best.date = needed.date AND best.base = needed.currency
