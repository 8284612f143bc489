SELECT coalesce(arg_max(campaign_name, date), campaign_id) AS name,
    concat_ws(' · ', network, coalesce(any_value(profiles.account_name), spend.account_id)) AS detail,
    sum(clicks) AS clicks, if(count(original_sales) > 0, whole_sum(sales, original_sales), NULL) AS sales,
    whole_sum(spend.spend, original_spend) AS amount, originals(original_spend, original_currency) AS originals
FROM ads.spend LEFT JOIN amazon.profiles ON profile_id = spend.account_id
WHERE chosen(spend.account_id, $accounts)
GROUP BY source, spend.account_id, network, campaign_id, if(campaign_id IS NULL, campaign_name, NULL)
