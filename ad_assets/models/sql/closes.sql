-- Nothing is computed: a closed month stays as it was archived.
FROM frozen
