-- Those that cost money and sold nothing, in any of the account's campaigns.
SELECT search_term AS name, any_value(account) AS detail, sum(clicks) AS clicks,
    total(original_spend, rate) AS amount, originals(original_spend, original_currency) AS originals
FROM priced('ads.search_terms') LEFT JOIN names USING (source, account_id)
WHERE search_term IS NOT NULL
GROUP BY source, account_id, search_term
HAVING sum(orders) = 0 AND sum(original_spend) > 0
