-- A view in DuckDB, Postgres and the warehouses, which agree on little arithmetic with dates.
WITH
dated AS (
    SELECT client, currency, monthly_budget, date, finished, spend, extract(day FROM date)::int AS day_number,
        extract(year FROM date)::int::text || '-' || lpad(extract(month FROM date)::int::text, 2, '0') AS month,
        extract(day FROM (date_trunc('month', date) + interval '1 month')::date - interval '1 day')::int AS days_in_month
    FROM ads.client_daily
),
latest AS (
    SELECT client, month, coalesce(spend, 0) AS spend,
        row_number() OVER (PARTITION BY client, month ORDER BY date DESC) AS recency
    FROM dated
    WHERE finished
),
week AS (
    SELECT *, row_number() OVER (PARTITION BY client, month ORDER BY spend) AS place,
        count(*) OVER (PARTITION BY client, month) AS days
    FROM latest
    WHERE recency <= 7
),
medians AS (SELECT client, month, spend AS median FROM week WHERE days >= 5 AND 2 * place IN (days, days + 1)),
-- Fees and refunds come now and then, and do not set the pace.
paces AS (
    SELECT client, month, coalesce(avg(CASE WHEN spend BETWEEN 0 AND 2 * median THEN spend::float8 END), 0) AS pace
    FROM week JOIN medians USING (client, month)
    GROUP BY client, month
),
days AS (
    SELECT *, max(CASE WHEN finished THEN day_number END) OVER (PARTITION BY client, month) AS days_gone,
        month < max(month) OVER (PARTITION BY client) AS is_past,
        -- An unfinished day costs what is stored of it, or else the pace.
        CASE WHEN finished THEN 0 ELSE greatest(coalesce(spend, 0)::float8, coalesce(pace, 0)) END AS estimate
    FROM dated LEFT JOIN paces USING (client, month)
),
months AS (
    SELECT client, month, is_past, pace, days_in_month, days_gone, min(currency) AS currency, min(monthly_budget) AS budget,
        sum(CASE WHEN finished THEN coalesce(spend, 0) ELSE 0 END) AS spend,
        count(CASE WHEN finished THEN 1 END) AS finished_days,
        max(CASE WHEN finished THEN date END) AS last_finished_day,
        sum(estimate) + pace * (days_in_month - count(*)) AS to_come,
        sum(CASE WHEN day_number < days_gone THEN estimate ELSE 0 END) + coalesce(pace, 0) * (min(day_number) - 1) AS in_gaps
    FROM days
    GROUP BY client, month, is_past, pace, days_in_month, days_gone
)
SELECT client, month, budget, spend,
    CASE WHEN finished_days = days_in_month THEN spend WHEN NOT is_past THEN spend + to_come::numeric(18,6) END
        AS projected_spend,
    CASE WHEN budget IS NOT NULL AND days_gone < days_in_month AND NOT is_past THEN
        (greatest((budget - spend)::float8 - in_gaps, 0) / (days_in_month - days_gone))::numeric(18,6)
    END AS daily_allowance,
    currency, finished_days, days_in_month - finished_days AS unfinished_days, last_finished_day
FROM months
