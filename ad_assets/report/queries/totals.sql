-- Not sums of ads.daily, which would pass over a day that is null for want of a rate.
-- A ratio takes only the rows that have both its terms: spend on installs is no part of ACOS.
WITH
spent AS (
    SELECT total(original_spend, rate) AS spend, total(original_sales, rate) AS attributed_sales, sum(orders) AS orders,
        total(if(original_sales IS NULL, NULL, original_spend), rate) AS spend_on_sales,
        ratio(total(if(installs IS NULL, NULL, original_spend), rate), sum(installs)) AS cpi
    FROM priced('ads.spend') WHERE list_contains($days::DATE[], date)
),
earned AS (
    SELECT total(original_revenue, rate) AS ad_revenue,
        1000 * ratio(total(if(impressions IS NULL, NULL, original_revenue), rate), sum(impressions)) AS ecpm
    FROM priced('ads.revenue') WHERE list_contains($days::DATE[], date)
)
SELECT *, 100 * ratio(spend_on_sales, attributed_sales) AS acos, ratio(attributed_sales, spend_on_sales) AS roas,
    ad_revenue - spend AS profit
FROM spent, earned
