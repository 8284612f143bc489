-- An amount in the reporting currency: null without a rate, and untouched if it is in that currency already.
CREATE MACRO converted(amount, rate) AS
    CASE WHEN amount = 0 OR rate = 1 THEN amount ELSE (amount::DOUBLE * rate)::DECIMAL(38, 6) END;

-- A total that is null, never smaller, when one of its amounts could not be converted.
CREATE MACRO whole_sum(amount, original) AS
    CASE WHEN count(amount) = count(original) THEN coalesce(sum(amount), 0) END;

-- Without a list of accounts, every row passes.
CREATE MACRO is_among(source, account_id, accounts) AS
    accounts::VARCHAR[] IS NULL OR list_contains(accounts::VARCHAR[], source || ' ' || account_id);

-- Vendors write Britain as GB or UK, and have many words for an unknown country.
CREATE MACRO iso_country(code) AS
    CASE WHEN upper(code) = 'UK' THEN 'GB' WHEN upper(code) SIMILAR TO '[A-Z]{2}' THEN nullif(upper(code), 'ZZ') END;
