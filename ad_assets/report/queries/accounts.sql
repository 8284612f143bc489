SELECT source, account_id, coalesce(account_name, account_id) || coalesce(' (' || country || ')', '') AS name
FROM selected('ads.accounts')
ORDER BY source, name
