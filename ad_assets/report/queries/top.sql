-- The ten largest `candidates`. Those without a rate cannot be ranked among them, and have ten places of their own.
SELECT *, count(*) OVER () AS out_of, count(*) FILTER (amount IS NULL) OVER () AS unranked,
    row_number() OVER (PARTITION BY amount IS NULL ORDER BY amount DESC, map_values(originals) DESC, name, detail) AS place
FROM candidates
QUALIFY place <= 10
ORDER BY amount IS NULL, place
