SELECT client, source, account_id, any_value(account_name) AS account_name, network, ad_product, portfolio, campaign_id,
    arg_max(campaign_name, date) AS campaign_name, site, original_currency,
    sum(COLUMNS('^(original_)?(spend|revenue|sales)$'))
FROM closed
WHERE coalesce(original_spend, original_revenue, original_sales) IS NOT NULL
GROUP BY client, source, account_id, network, ad_product, portfolio, campaign_id,
    if(campaign_id IS NULL, closed.campaign_name, NULL), site, original_currency
ORDER BY client, source, account_name, account_id, original_currency, network, ad_product, portfolio, campaign_name,
    campaign_id, site
