-- The net change of spend and of revenue in each of the vendors' currencies, for the accounts that a close covers.
WITH
amounts AS (
    SELECT source, account_id, original_currency, -original_spend AS spend, -original_revenue AS revenue FROM closed
    WHERE account_id IS NOT NULL
    UNION ALL
    SELECT source, account_id, original_currency, original_spend, NULL FROM ads.spend
    UNION ALL
    SELECT source, account_id, original_currency, NULL, original_revenue FROM ads.revenue
),
covered AS (FROM amounts WHERE $whole OR (source, account_id) IN (SELECT (source, account_id) FROM closed))
SELECT measure, original_currency AS currency, sum(amount) AS change
FROM (UNPIVOT covered ON spend, revenue INTO NAME measure VALUE amount)
GROUP BY ALL
HAVING abs(change) >= 0.005
ORDER BY ALL
