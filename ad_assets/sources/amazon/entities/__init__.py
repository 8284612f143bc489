"""Fetches what an advertiser has set up: portfolios, campaigns, ad groups, ads and targets."""
