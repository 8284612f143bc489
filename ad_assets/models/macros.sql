-- An amount in the reporting currency: null without a rate, and untouched if it is in that currency already.
CREATE MACRO converted(amount, rate) AS
    CASE WHEN amount = 0 OR rate = 1 THEN amount ELSE (amount::DOUBLE * rate)::DECIMAL(38, 6) END;

-- A total that is null, never smaller, when one of its amounts could not be converted.
CREATE MACRO whole_sum(amount, original) AS
    CASE WHEN count(amount) = count(original) THEN coalesce(sum(amount), 0) END;

-- With no account wanted, every row passes.
CREATE MACRO of_account(id, wanted) AS wanted::VARCHAR IS NULL OR id = wanted::VARCHAR;
