-- The engine decides the states, so that this table and `ad-assets status` cannot disagree.
FROM statuses
