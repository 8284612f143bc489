-- Not the sum of ads.daily, which would pass over a day that is null for want of a rate.
SELECT * FROM (
    SELECT whole_sum(spend, original_spend) AS spend, whole_sum(sales, original_sales) AS attributed_sales
    FROM ads.spend WHERE chosen(account_id, $accounts)
), (
    SELECT whole_sum(revenue, original_revenue) AS ad_revenue
    FROM ads.revenue WHERE chosen(network_code, $accounts)
)
