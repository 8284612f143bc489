SELECT currency FROM ads.daily WHERE currency <> $currency LIMIT 1
