"""Amazon Ads."""
