SELECT network, sum(clicks) AS clicks, whole_sum(spend, original_spend) AS amount, count(*) OVER () AS out_of
FROM ads.spend
WHERE of_account(account_id, $account)
GROUP BY network
ORDER BY amount DESC NULLS FIRST, network
LIMIT 10
