-- The rows of ads.closes, as they would be frozen now.
WITH
money AS (
    SELECT date, source, account_id, network, ad_product, portfolio, campaign_id, campaign_name,
        original_spend, original_sales, original_currency, rate, rate_date, rate_origin
    FROM priced('ads.spend')
    UNION ALL BY NAME
    SELECT date, source, account_id, site, original_revenue, original_currency, rate, rate_date, rate_origin
    FROM priced('ads.revenue')
),
-- Days without money are frozen too, so that money which comes later has its true cause.
account_days AS (
    SELECT days.date, accounts.source, accounts.account_id, account_name, client,
        coalesce(bool_and(coverage.complete), false) OR list_contains($complete_days::DATE[], days.date) AS complete,
        bool_or(coverage.rows IS NOT NULL OR NOT coverage.complete) AS is_fetched
    FROM selected('ads.accounts') AS accounts
    CROSS JOIN unnest($days::DATE[]) AS days(date)
    LEFT JOIN (FROM ads.coverage WHERE list_contains($feeds::VARCHAR[], table_name)) AS coverage
        ON coverage.date = days.date AND coverage.source = accounts.source AND coverage.account_id IN (accounts.account_id, '')
    GROUP BY days.date, accounts.source, accounts.account_id, account_name, client
),
named AS (
    SELECT *, coalesce(client_currencies.currency, $currency) AS client_currency
    FROM account_days FULL JOIN money USING (date, source, account_id) LEFT JOIN client_currencies USING (client)
)
SELECT named.* EXCLUDE (currency), strftime(named.date, '%Y-%m') AS month, $currency AS currency, $now AS closed_at,
    converted(original_spend, named.rate) AS spend,
    converted(original_revenue, named.rate) AS revenue,
    converted(original_sales, named.rate) AS sales,
    own.rate AS client_rate, own.rate_date AS client_rate_date, own.origin AS client_rate_origin
FROM named LEFT JOIN client_rates AS own ON own.date = named.date AND base = original_currency AND quote = client_currency
-- An account that is switched on only later is a new one.
QUALIFY bool_or(is_fetched OR coalesce(original_spend, original_revenue, original_sales) IS NOT NULL) OVER (PARTITION BY source, account_id)
ORDER BY named.date, source, account_id, network, campaign_id, campaign_name, site, original_currency, ad_product
