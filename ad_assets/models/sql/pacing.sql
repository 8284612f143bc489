-- A view in DuckDB and in Postgres.
WITH
days AS (
    SELECT client, currency, monthly_budget, date, complete, coalesce(spend, 0) AS spend,
        date_trunc('month', date)::date AS first_day,
        complete AND row_number() OVER (PARTITION BY client, date_trunc('month', date), complete ORDER BY date DESC) <= 7
            AS is_recent
    FROM ads.client_daily
),
-- The highest day counts as the second highest, so that a fee which comes once a month does not set the pace.
paces AS (
    SELECT client, first_day, sum(CASE place WHEN 1 THEN 0 WHEN 2 THEN 2 * spend ELSE spend END)::float8 / count(*) AS pace
    FROM (
        SELECT *, row_number() OVER (PARTITION BY client, first_day ORDER BY spend DESC) AS place FROM days WHERE is_recent
    ) AS recent
    GROUP BY client, first_day
    HAVING count(*) >= 3
),
months AS (
    SELECT client, first_day, min(currency) AS currency, min(monthly_budget) AS budget,
        coalesce(sum(spend) FILTER (WHERE complete), 0) AS spend,
        count(*) FILTER (WHERE complete) AS finished_days,
        max(date) FILTER (WHERE complete) AS last_finished_day,
        coalesce(max(date) FILTER (WHERE complete) - first_day + 1, 0) AS days_gone,
        (first_day + interval '1 month')::date - first_day AS length
    FROM days
    GROUP BY client, first_day
)
SELECT client, extract(year FROM first_day)::int::text || '-' || lpad(extract(month FROM first_day)::int::text, 2, '0') AS month,
    budget, spend,
    spend + (pace * (length - finished_days))::numeric(18,6) AS projected_spend,
    -- An unfinished day before the last finished one has cost money too.
    CASE WHEN budget IS NOT NULL AND days_gone < length THEN
        (greatest((budget - spend)::float8 - coalesce(pace, 0) * (days_gone - finished_days), 0) / (length - days_gone))::numeric(18,6)
    END AS daily_allowance,
    currency, finished_days, last_finished_day
FROM months LEFT JOIN paces USING (client, first_day)
