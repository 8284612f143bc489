SELECT * REPLACE (iso_country(country) AS country) FROM standings
