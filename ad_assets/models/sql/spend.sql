WITH
campaigns AS (
    SELECT date, source, account_id, coalesce(network, source) AS network, ad_product, campaign_id, holds, copy_of, trust,
        max(campaign_name) AS campaign_name, max(portfolio) AS portfolio,
        sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks, sum(installs)::BIGINT AS installs,
        sum(orders)::BIGINT AS orders, sum(sales) AS sales, sum(spend) AS cost, currency
    FROM spend_feed
    -- Campaigns without an id are told apart by name.
    GROUP BY date, source, account_id, network, ad_product, campaign_id, holds, copy_of, trust, currency,
        if(campaign_id IS NULL, spend_feed.campaign_name, NULL)
),
labelled AS (
    SELECT campaigns.*, client, account_name, rate
    FROM campaigns
    LEFT JOIN accounts USING (source, account_id)
    LEFT JOIN rates ON rates.date = campaigns.date AND base = campaigns.currency
),
copies AS (
    SELECT date, copy_of, client, sum(converted(cost, rate)) AS copied FROM labelled WHERE copy_of IS NOT NULL GROUP BY ALL
),
-- A copy is other money if it is another client's, or if the original has none that day.
doubled AS (
    SELECT copies.date, copies.copy_of, copies.client, copied, whole_sum(converted(cost, rate), cost) AS held,
        if(copied >= $small AND copied > held * (1 + $gap), (copied - held)::DOUBLE / copied::DOUBLE, 0) AS excess_share
    FROM copies JOIN labelled AS own
        ON own.date = copies.date AND own.holds = copies.copy_of AND coalesce(own.client = copies.client, true)
    GROUP BY copies.date, copies.copy_of, copies.client, copied
    HAVING sum(cost) > 0
),
-- What a copy has beyond the original is counted only where the settings trust the copy.
compared AS (
    SELECT labelled.*, excess_share IS NOT NULL AS is_doubled, (cost * excess_share)::DECIMAL(38, 6) AS excess,
        CASE WHEN NOT is_doubled THEN cost WHEN trust = 'copy' THEN excess ELSE 0 END AS counted
    FROM labelled LEFT JOIN doubled
        ON doubled.date = labelled.date AND doubled.copy_of = labelled.copy_of
        AND doubled.client IS NOT DISTINCT FROM labelled.client
)
SELECT date, source, account_id, account_name, client, network, ad_product, portfolio,
    campaign_id, campaign_name, installs, orders,
    if(is_doubled, NULL, impressions) AS impressions, if(is_doubled, NULL, clicks) AS clicks,
    sales AS original_sales, counted AS original_spend, if(is_doubled, cost - counted, NULL) AS original_left_out,
    if(trust IS NULL, nullif(excess, 0), NULL) AS original_unmatched, currency AS original_currency,
    converted(original_sales, rate) AS sales, converted(original_spend, rate) AS spend,
    converted(original_left_out, rate) AS left_out, $currency AS currency
FROM compared
