WITH
-- An entity can come twice in one snapshot, as an ad with two versions does.
entities AS (
    SELECT table_name, date, source, account_id, entity, entity_id, coalesce(campaign_id, '') AS campaign,
        max(name) AS name, max(fields) AS fields
    FROM changes_feed
    WHERE entity_id IS NOT NULL
    GROUP BY ALL
),
newer AS (SELECT entities.*, previous_date FROM entities JOIN pairs USING (table_name, account_id, date)),
older AS (
    SELECT entities.* REPLACE (pairs.date AS date), previous_date
    FROM entities JOIN pairs
        ON (pairs.table_name, pairs.account_id, previous_date) = (entities.table_name, entities.account_id, entities.date)
),
differing AS (
    SELECT date, previous_date, source, account_id, entity, entity_id, nullif(campaign, '') AS campaign_id,
        coalesce(newer.name, older.name) AS name, older.fields AS old, newer.fields AS new,
        CASE WHEN older.fields IS NULL THEN 'added' WHEN newer.fields IS NULL THEN 'removed' ELSE 'changed' END AS change
    FROM newer FULL JOIN older USING (table_name, date, previous_date, source, account_id, entity, entity_id, campaign)
    WHERE older.fields IS DISTINCT FROM newer.fields
),
by_field AS (SELECT *, unnest(if(change = 'changed', map_keys(new), [NULL])) AS field FROM differing)
SELECT by_field.* EXCLUDE (old, new), old[field] AS old_value, new[field] AS new_value, client, account_name
FROM by_field LEFT JOIN accounts USING (source, account_id)
WHERE field IS NULL OR old[field] IS DISTINCT FROM new[field]
