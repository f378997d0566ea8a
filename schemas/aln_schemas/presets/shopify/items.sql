select max(_file) as _file, coalesce(`Lineitem sku`, `Lineitem name`) as item,
    max(`Lineitem name`) as title, max(`Vendor`) as brand
from raw
where coalesce(`Lineitem sku`, `Lineitem name`) is not null
group by item
