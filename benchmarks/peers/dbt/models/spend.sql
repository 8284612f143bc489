SELECT date, profile_id, campaign_id, sum(cost) AS spend, sum(clicks) AS clicks, sum(impressions) AS impressions
FROM amazon.{{ env_var('SPEND_TABLE') }}
GROUP BY date, profile_id, campaign_id
