WITH
-- The money that is counted, in the parts by which the reports by country can be matched to it.
counted AS (
    SELECT date, source, account_id, 'spend' AS side, network AS part, original_currency AS currency,
        sum(original_spend) AS amount, sum(installs) AS units, count(original_left_out) > 0 AS is_left_out
    FROM ads.spend GROUP BY ALL
    UNION ALL
    SELECT date, source, account_id, 'revenue', coalesce(site, ''), original_currency,
        sum(original_revenue), sum(impressions), false
    FROM ads.revenue GROUP BY ALL
),
reported AS (
    SELECT date, source, account_id, 'spend' AS side, coalesce(network, source) AS part, currency,
        NULL::VARCHAR AS app_id, iso_country(country) AS country, sum(spend) AS amount, sum(installs) AS units
    FROM app_spend_feed GROUP BY ALL
    UNION ALL
    SELECT date, source, account_id, 'revenue', coalesce(site, ''), currency,
        app_id, iso_country(country), sum(revenue), sum(impressions)
    FROM app_revenue_feed GROUP BY ALL
),
details AS (
    FROM reported SEMI JOIN (FROM counted WHERE NOT is_left_out) USING (date, source, account_id, side, part, currency)
),
-- What those reports lack, or have too much of, has no country.
rest AS (
    SELECT date, source, account_id, side, part, currency, sum(amount) AS amount, sum(units) AS units
    FROM (
        SELECT date, source, account_id, side, part, currency, amount, units FROM counted
        UNION ALL
        SELECT date, source, account_id, side, part, currency, -amount, -units FROM details
    )
    GROUP BY ALL
),
parts AS (
    SELECT *, if(side = 'revenue', nullif(part, ''), NULL) AS site
    FROM (FROM details UNION ALL BY NAME FROM rest WHERE amount <> 0 OR units <> 0)
    WHERE is_among(source, account_id, $accounts)
),
amounts AS (
    SELECT parts.date, country, side, amount AS original, converted(amount, rate) AS amount, units,
        -- A name in brackets, such as (Not applicable), says that there is none.
        coalesce(by_id.app, by_site.app, by_account.app, app_id, if(site LIKE '(%)', NULL, site), account_id) AS app
    FROM parts
    LEFT JOIN rates ON rates.date = parts.date AND base = currency
    LEFT JOIN apps AS by_id ON by_id.source = parts.source AND by_id.id = lower(app_id)
    LEFT JOIN apps AS by_site ON by_site.source = parts.source AND by_site.id = lower(site)
    LEFT JOIN apps AS by_account ON by_account.source = parts.source AND by_account.id = lower(account_id)
),
totals AS (
    SELECT date, app, country,
        whole_sum(if(side = 'revenue', amount, NULL), if(side = 'revenue', original, NULL)) AS revenue,
        whole_sum(if(side = 'spend', amount, NULL), if(side = 'spend', original, NULL)) AS spend,
        (sum(units) FILTER (side = 'spend'))::BIGINT AS installs,
        (sum(units) FILTER (side = 'revenue'))::BIGINT AS impressions
    FROM amounts
    GROUP BY ALL
)
SELECT totals.*, revenue - spend AS profit, $currency AS currency,
    waits IS NULL AND bool_and(revenue - spend IS NOT NULL) OVER (PARTITION BY date) AND date NOT IN (
        SELECT date FROM ads.spend WHERE original_unmatched IS NOT NULL AND is_among(source, account_id, $accounts)
    ) AS complete
FROM totals JOIN days USING (date)
