WITH
amazon_costs AS (
    SELECT date, profile_id, campaign_id, campaign_name, impressions, clicks, sales, cost, currency FROM amazon.sp_campaigns
    UNION ALL
    SELECT date, profile_id, campaign_id, campaign_name, impressions, clicks, sales, cost, currency FROM amazon.sb_campaigns
    UNION ALL
    SELECT date, profile_id, campaign_id, campaign_name, impressions, clicks, sales, cost, currency FROM amazon.sd_campaigns
),
appsflyer_costs AS (
    SELECT date, app_id, media_source, campaign_id, campaign, currency,
        sum(impressions) AS impressions, sum(clicks) AS clicks, sum(installs) AS installs, sum(cost) AS cost
    FROM appsflyer.report
    GROUP BY ALL
),
costs AS (
    SELECT date, 'amazon' AS source, profile_id AS account_id, 'amazon' AS network, campaign_id, campaign_name,
        impressions, clicks, NULL AS installs, sales, cost, currency
    FROM amazon_costs
    UNION ALL
    SELECT date, 'appsflyer', app_id, media_source, campaign_id, campaign, impressions, clicks, installs, NULL, cost, currency
    FROM appsflyer_costs
    -- Amazon's own figure is the one that counts.
    WHERE NOT (
        list_contains($amazon_media_sources::VARCHAR[], lower(coalesce(media_source, '')))
        AND list_contains($amazon_days::DATE[], date)
    )
),
campaigns AS (
    SELECT date, source, account_id, network, campaign_id, max(campaign_name) AS campaign_name,
        sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks, sum(installs)::BIGINT AS installs,
        sum(sales) AS original_sales, sum(cost) AS original_spend, currency AS original_currency
    FROM costs
    -- Campaigns without an id are told apart by name.
    GROUP BY date, source, account_id, network, campaign_id, currency, if(campaign_id IS NULL, costs.campaign_name, NULL)
)
SELECT campaigns.*, converted(original_sales, rate) AS sales, converted(original_spend, rate) AS spend, $currency AS currency
FROM campaigns LEFT JOIN ads.fx_rates AS fx ON fx.date = campaigns.date AND fx.base = original_currency
