SELECT coalesce(arg_max(campaign_name, date), campaign_id) AS name, network, account_id, sum(clicks) AS clicks,
    whole_sum(spend, original_spend) AS amount, whole_sum(sales, original_sales) AS sales,
    count(original_sales) > 0 AS has_sales, count(*) OVER () AS out_of
FROM ads.spend
WHERE of_account(account_id, $account)
GROUP BY source, account_id, network, campaign_id, if(campaign_id IS NULL, campaign_name, NULL)
-- Those without a rate cannot be ranked. The notice at the top of the page gives their amounts.
ORDER BY amount DESC NULLS LAST, name
LIMIT 10
