-- A ratio takes only the rows that have both its terms: spend on installs is no part of ACOS.
CREATE MACRO all_of(original, rate) AS whole_sum(converted(original, rate), original);

WITH
days AS (SELECT unnest($days::DATE[]) AS date),
spent AS (
    SELECT date, all_of(original_spend, rate) AS spend, all_of(original_sales, rate) AS attributed_sales,
        all_of(if(original_sales IS NULL, NULL, original_spend), rate) AS spend_on_sales,
        all_of(if(installs IS NULL, NULL, paid(original_spend, original_left_out)), rate) AS spend_on_installs,
        coalesce(sum(orders), 0) AS orders, coalesce(sum(installs), 0) AS installs, sum(original_unmatched) AS unmatched
    FROM days LEFT JOIN priced('ads.spend') USING (date)
    GROUP BY date
),
earned AS (
    SELECT date, all_of(original_revenue, rate) AS ad_revenue,
        all_of(if(impressions IS NULL, NULL, original_revenue), rate) AS revenue_on_impressions,
        coalesce(sum(impressions), 0) AS impressions
    FROM days LEFT JOIN priced('ads.revenue') USING (date)
    GROUP BY date
)
SELECT *, ad_revenue - spend AS profit FROM spent JOIN earned USING (date) ORDER BY date
