WITH
campaigns AS (
    SELECT date, source, account_id, coalesce(network, source) AS network, ad_product, campaign_id, holds, copy_of,
        max(campaign_name) AS campaign_name, max(portfolio) AS portfolio,
        sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks, sum(installs)::BIGINT AS installs,
        sum(orders)::BIGINT AS orders, sum(sales) AS sales, sum(spend) AS cost, currency
    FROM spend_feed
    -- Campaigns without an id are told apart by name.
    GROUP BY date, source, account_id, network, ad_product, campaign_id, holds, copy_of, currency,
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
-- A copy is other money if it is another client's, or if the original has less than half as much.
doubled AS (
    SELECT copies.date, copies.copy_of, copies.client, true AS is_doubled
    FROM copies JOIN labelled AS own
        ON own.date = copies.date AND own.holds = copies.copy_of AND coalesce(own.client = copies.client, true)
    GROUP BY copies.date, copies.copy_of, copies.client, copied
    HAVING sum(cost) > 0 AND coalesce(2 * whole_sum(converted(cost, rate), cost) >= copied, true)
)
SELECT labelled.date, source, account_id, account_name, labelled.client, network, ad_product, portfolio,
    campaign_id, campaign_name, installs, orders,
    if(is_doubled, NULL, impressions) AS impressions, if(is_doubled, NULL, clicks) AS clicks,
    sales AS original_sales, if(is_doubled, 0, cost) AS original_spend, if(is_doubled, cost, NULL) AS original_left_out,
    currency AS original_currency,
    converted(original_sales, rate) AS sales, converted(original_spend, rate) AS spend,
    converted(original_left_out, rate) AS left_out, $currency AS currency
FROM labelled LEFT JOIN doubled
    ON doubled.date = labelled.date AND doubled.copy_of = labelled.copy_of
    AND doubled.client IS NOT DISTINCT FROM labelled.client
