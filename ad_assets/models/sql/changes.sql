WITH
-- Each snapshot's rows, once as the newer of a pair and once as the older.
sides AS NOT MATERIALIZED (
    SELECT feed.* REPLACE (pairs.date AS date), previous_date, is_new,
        hash(feed.table_name, pairs.date, feed.account_id, entity_id, campaign_id) AS key
    FROM changes_feed AS feed
    JOIN (
        SELECT *, true AS is_new, date AS taken FROM pairs UNION ALL SELECT *, false, previous_date FROM pairs
    ) AS pairs ON pairs.table_name = feed.table_name AND pairs.account_id = feed.account_id AND taken = feed.date
    WHERE entity_id IS NOT NULL
),
-- Few of millions change, so a first pass keeps nothing but hashes.
suspects AS (SELECT key FROM sides GROUP BY key HAVING sum(if(is_new, 1, -1) * hash(field_values)::HUGEINT) <> 0),
-- An entity can come twice in one snapshot, as an ad with two versions does.
entities AS (
    SELECT date, previous_date, source, account_id, entity, entity_id, campaign_id, fields,
        arg_max(name, (is_new, name)) AS name,
        max(field_values) FILTER (NOT is_new) AS old, max(field_values) FILTER (is_new) AS new
    FROM sides SEMI JOIN suspects USING (key)
    GROUP BY ALL
),
by_field AS (
    SELECT *, CASE WHEN old IS NULL THEN 'added' WHEN new IS NULL THEN 'removed' ELSE 'changed' END AS change,
        unnest(if(old IS NULL OR new IS NULL, [NULL], range(1, len(fields) + 1))) AS place
    FROM entities
)
SELECT by_field.* EXCLUDE (fields, old, new, place), client, account_name,
    fields[place] AS field, old[place] AS old_value, new[place] AS new_value
FROM by_field LEFT JOIN accounts USING (source, account_id)
WHERE place IS NULL OR old[place] IS DISTINCT FROM new[place]
