SELECT network AS name, NULL AS detail, sum(clicks) AS clicks,
    whole_sum(spend, original_spend) AS amount, originals(original_spend, original_currency) AS originals
FROM ads.spend
WHERE chosen(account_id, $accounts)
GROUP BY network
