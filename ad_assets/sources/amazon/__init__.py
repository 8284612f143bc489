"""Amazon Ads: profiles, portfolios, reports and snapshots."""
