SELECT profile_id, coalesce(account_name, profile_id) || coalesce(' (' || country_code || ')', '') AS name
FROM amazon.profiles
WHERE chosen(profile_id, $accounts)
