-- An order's own fields are on its first row only. The export gives no date for a refund.
select _file, person, value, quantity, order, order as id,
    if(is_undone, null, item) as item,
    if(is_undone, 'cancel', 'buy') as action,
    coalesce(cancelled_at, created_at) as time
from (
    select _file,
        lower(max(`Email`) over whole) as person,
        coalesce(`Lineitem sku`, `Lineitem name`) as item,
        `Lineitem price` as value,
        `Lineitem quantity` as quantity,
        `Name` as order,
        max(`Created at`) over whole as created_at,
        max(`Cancelled at`) over whole as cancelled_at,
        bool_or(`Cancelled at` is not null or lower(`Financial Status`) in ('voided', 'refunded')) over whole as is_undone
    from raw
    window whole as (partition by _file, `Name`)
)
