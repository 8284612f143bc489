SELECT coalesce(arg_max(campaign_name, date), campaign_id) AS name, nullif(any_value(account), network) AS detail,
    source, account_id, network, sum(clicks) AS clicks, total(original_sales, rate) AS sales,
    total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals,
    100 * ratio(amount, total(original_sales, rate)) AS acos,
    ratio(total(paid(original_spend, original_left_out), rate), sum(installs)) AS cpi
FROM priced('ads.spend') LEFT JOIN names USING (source, account_id)
GROUP BY source, account_id, network, campaign_id, if(campaign_id IS NULL, campaign_name, NULL)
